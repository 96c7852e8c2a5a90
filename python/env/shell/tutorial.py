"""What `tutorial` prints."""

TUTORIAL = """\
You are compiling one module, the benchmark. An action rewrites it, or changes how XLA will lower
it. Its reward is what it takes off a cost. Tab completes names, and `help COMMAND` says more.

1. Look at the module.
     observation hlo
     observation size
2. Take actions. An empty line repeats the last command, and `-` is a random action.
     action call-inliner cse
     action -
     stack
     undo
3. See what each action would earn, and let a search take some.
     set_default_reward memory
     try_all_actions
     hill_climb 10
     greedy 1
4. Drop what did not help, and take the plan with you.
     simplify_stack
     reward
     commandline
5. Go on to another module: a URI, or a file of yours.
     list_datasets
     list_benchmarks benchmark://example-v0
     set_benchmark benchmark://example-v0/kernel_smoother
"""
