from hardknock_chaos.cli import main

main()
