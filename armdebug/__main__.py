from armdebug.cli import script

script()
