version: v2
lint:
  use: [STANDARD]
  except:
    # The file lives inside the Python package that ships it.
    - PACKAGE_DIRECTORY_MATCH
    # Every query streams the same Answer.
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_RESPONSE_STANDARD_NAME
