"""The node side of chpce-lab. It uses the standard library only and knows no benchmark."""

from pathlib import Path

from chpce_runners.moved import keep_old_imports

keep_old_imports(Path(__file__).with_name("moved.txt"))
