exports_files([
    "compile_policy.py",
    "generate_messages.py",
    "prebuilt.BUILD",
])
