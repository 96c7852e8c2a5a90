exports_files(["bootstrap.py", "requirements.lock"])
