from lanediff.cli import main

main()
