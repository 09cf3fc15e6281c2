"""Other tools' formats: the Zoo's files, older trainers' commands, `.dat` files and ONNX."""
