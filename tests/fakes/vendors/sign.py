"""Signs requests with botocore. For each JSON line on stdin, prints a JSON line with the headers to send."""

import json
import sys

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

for line in sys.stdin:
    parameters = json.loads(line)
    request = AWSRequest(parameters["method"], parameters["url"], data=parameters["body"])
    SigV4Auth(
        Credentials(parameters["key"], parameters["secret"]), parameters["service"], parameters["region"]
    ).add_auth(request)
    print(json.dumps(dict(request.headers)), flush=True)
