from medml.cli import main

main()
