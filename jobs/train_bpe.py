from bpe_core._cli.main import main

main()
