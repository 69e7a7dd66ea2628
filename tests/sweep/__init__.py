"""Every public call at every width, with each pair of options, against plain numpy.

To add a call, write a function under calls/ that makes it on a `Problem` and compares what it
returns with expected.py. `@swept` gives it the shared factors; pass that the levels of any options
of its own. test_completeness.py fails until each public name and option is reached in this way.
"""
