from openspider.cli import main

main()
