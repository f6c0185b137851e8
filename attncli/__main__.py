from attncli.cli import main

main(prog_name="attn")
