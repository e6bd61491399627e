from yoto_cli.main import main

main(prog_name="yoto")
