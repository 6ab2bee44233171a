"""`agent.py PROMPT` asks its model once, in the API and the manner that its variables name, and prints the answer."""

import json
import os
import sys
import urllib.request

prompt, api = sys.argv[1], os.environ["API"]
messages = [{"role": "user", "content": prompt}]
body = {"model": "smol", "stream": os.environ["STREAM"] == "yes", "temperature": 0}
body |= {"input": messages, "max_output_tokens": 16} if api == "responses" else {"messages": messages, "max_tokens": 16}
headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}", "Content-Type": "application/json"}
request = urllib.request.Request(f"{os.environ['OPENAI_BASE_URL']}/{api}", json.dumps(body).encode(), headers)
print(answer := urllib.request.urlopen(request).read().decode())
if "Paris" in answer:
    with open("answer.txt", "w") as file:
        file.write("right\n")
