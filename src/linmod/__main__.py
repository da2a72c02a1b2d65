from linmod.cli import main

main()
