"""One function per rule: read, call, write.

A step is `function(inputs, outputs, config, **params)`. `inputs` and `outputs` map the names in its rule to a path or
a list of paths; an input that the study lacks is absent or empty. `config` has only the keys that the rule declares.
"""
