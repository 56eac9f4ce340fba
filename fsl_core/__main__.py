from fsl_core.cli import main

main()
