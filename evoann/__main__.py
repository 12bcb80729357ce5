from evoann.cli.main import main

main()
