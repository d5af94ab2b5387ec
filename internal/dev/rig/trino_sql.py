"""trino_sql.py URL QUERY: runs one statement and prints one JSON array for each row."""

import json
import os
import sys
import urllib.request

headers = {
    "X-Trino-User": "rig",
    "X-Trino-Catalog": os.environ.get("RIG_CATALOG", "hive"),
    "X-Trino-Time-Zone": "UTC",
    "X-Trino-Client-Capabilities": "PARAMETRIC_DATETIME",
}
if os.environ.get("RIG_PROPERTIES"):
    headers["X-Trino-Session"] = os.environ["RIG_PROPERTIES"]
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
url, body = sys.argv[1] + "/v1/statement", sys.argv[2].strip().rstrip(";").encode()
while url:
    with opener.open(urllib.request.Request(url, body, headers), timeout=120) as response:
        page = json.load(response)
    if "error" in page:
        sys.exit("{errorName}: {message}".format_map({"message": "", **page["error"]}))
    for row in page.get("data", []):
        print(json.dumps(row, ensure_ascii=False))
    url, body = page.get("nextUri"), None
