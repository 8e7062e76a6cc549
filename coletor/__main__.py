from coletor.cli.main import main

main()
