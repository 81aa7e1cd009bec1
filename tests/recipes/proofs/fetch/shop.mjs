// A shop that answers every request alike.
import { createServer } from "node:http";

createServer((_, response) => response.end("FINISHED")).listen(process.env.HK_PORT, "127.0.0.1");
