from twoarm.cli.main import main

main(prog_name="twoarm")
