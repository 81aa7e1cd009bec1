"""The service that a real trial starts. It answers 200 to everything, and dies of a request for /poison."""

import os
import socket


def main() -> None:
    with socket.create_server(("127.0.0.1", int(os.environ["HK_PORT"]))) as listener:
        while True:
            with listener.accept()[0] as connection, connection.makefile("rb") as lines:
                first = line = lines.readline()
                while line.strip():
                    line = lines.readline()
                if b"/poison" in first:
                    os._exit(1)
                if first:
                    connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\n{}")


if __name__ == "__main__":
    main()
