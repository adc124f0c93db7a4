from incumbent_cli.main import main

main()
