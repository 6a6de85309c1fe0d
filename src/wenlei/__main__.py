from wenlei.cli.main import main

main()
