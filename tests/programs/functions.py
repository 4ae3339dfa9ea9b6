"""functions.py PREFIX COUNT SIZE: takes a block in each of so many functions, whose names start with the prefix."""

import sys

import driver

prefix, count, size = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
source = "".join(f"def {prefix}{i}():\n    driver.allocate({size})\n" for i in range(count))
functions = {"driver": driver}
exec(compile(source, "generated.py", "exec"), functions)
for i in range(count):
    functions[f"{prefix}{i}"]()
