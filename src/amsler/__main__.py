from amsler.cli import app

app(prog_name="amsler")
