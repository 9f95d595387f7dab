from railcast.cli import main

main()
