exports_files(["prebuilt.BUILD"])
