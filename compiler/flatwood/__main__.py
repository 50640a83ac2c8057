from flatwood.cli import main

main()
