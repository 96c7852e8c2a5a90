exports_files([
    "compile_policy.py",
    "prebuilt.BUILD",
])
