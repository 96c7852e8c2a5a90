exports_files([
    "check_rules.py",
    "compile_policy.py",
    "generate_messages.py",
    "prebuilt.BUILD",
])
