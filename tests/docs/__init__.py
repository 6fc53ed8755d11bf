"""Tests of the manual, and of all else that describes the commands and the language.

Each page runs as one bash script, block after block, on the stage that stage.py describes. The
words after a block's opening fence say what it is:

ambit FILE     A policy. It is saved as FILE, and must compile and meet its `expect` rules
ambit          The same, not saved. `ambit 1` may be left out. Lone `expect` rules ask agent.ambit
sh             Commands, which must all succeed. A block that names `examples/` runs in a checkout.
               In a block of `make` lines alone, the targets need only exist
console        `$ COMMAND` lines, each followed by its output. A command that fails ends in
               `# status N`. In output, `...` stands for any text, and alone for any lines
sh by=PATH     Commands that need more than the stage has, and that the test in PATH covers
usage          A synopsis, whose options must be in the command's `--help`
python         A program, which must succeed; with a FILE, it is only saved
json, yaml, sudoers, ini
               Data, which must parse
text           Output or a diagram, never a command or a policy

Any kind but `console` may name a FILE, and is then saved there for later blocks.
"""
