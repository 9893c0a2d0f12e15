from neuromultiscale.cli import main

main()
