"""`helm test`: checks readiness, the API key, and detection on a reference image."""

import os
import sys
from importlib.resources import files

import urllib3


def call_api(method, path, body=None):
    response = urllib3.request(
        method,
        os.environ["API_URL"] + path,
        body=body,
        headers={"authorization": f"Bearer {os.environ['API_KEY'].strip()}"},
        # Retry while the network policy admits the new pod and the API connects to Triton.
        retries=urllib3.Retry(5, backoff_factor=1, status_forcelist=[503], raise_on_status=False),
        timeout=60,
    )
    if response.status != 200:
        sys.exit(f"{method} {path} returned {response.status}: {response.data.decode()}")
    return response.json()


print("Ready:", call_api("GET", "/readyz")["checks"])
image = files("crowdgauge").joinpath("detection/export/reference.jpg").read_bytes()
person_count = call_api("POST", "/v1/count", image)["count"]
print("People in the simulated lobby:", person_count)
if not person_count:
    sys.exit("The detector found no people in the reference image")
