"""JSON Schemas of the declarations, and the copies of them that editors read."""

import json

from twoarm.documents import Json
from twoarm.study.fields import Declared
from twoarm.study.methodology import Methodology
from twoarm.study.protocols import Protocols
from twoarm.study.suite import Suite
from twoarm.study.task import Task

MODELS: dict[str, type[Declared]] = {"methodology": Methodology, "suite": Suite, "task": Task, "protocols": Protocols}


def json_schema(kind: str) -> Json:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **MODELS[kind].model_json_schema()}


def schema_file(kind: str) -> str:
    """From the study's folder."""
    return f"schemas/{kind}.json"


def schema_files() -> dict[str, bytes]:
    return {schema_file(kind): f"{json.dumps(json_schema(kind), indent=2)}\n".encode() for kind in MODELS}
