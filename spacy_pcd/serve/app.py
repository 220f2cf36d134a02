import asyncio
import gc
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from spacy.language import Language

from ..extras import require_extra
from ..formats.files import parse_json
from ..formats.records import Record
from ..formats.schemas import read_schema
from ..formats.texts import unlabelled_record
from ..schema import Schema
from ..tagging import check_context
from .worker import Overloaded, Worker

with require_extra("serve"):
    import uvicorn
    from fastapi import FastAPI, HTTPException, Request
    from fastapi.middleware.trustedhost import TrustedHostMiddleware
    from fastapi.responses import FileResponse, JSONResponse
    from starlette.requests import ClientDisconnect

MAX_BODY_BYTES = 2**20
MAX_RECORDS = 1000
MAX_TEXT_CHARACTERS = 50_000
MAX_SCHEMA_CHARACTERS = 100_000
MAX_SCHEMA_SLOTS = 500
LOOPBACK = ("127.0.0.1", "localhost", "::1")
PAGE = Path(__file__).with_name("playground.html")
PAGE_POLICY = "default-src 'self'; style-src 'unsafe-inline'; img-src data:"
SERVER_OPTIONS: dict[str, Any] = {
    "access_log": False,
    # uvicorn would take httptools wherever it is installed. That sets no limit on headers, and
    # loses the body of a request that offers HTTP/2, as Java's client does by default.
    "http": "h11",
}

_RECORD = {
    "type": "object",
    "required": ["text"],
    "properties": {
        "text": {"type": "string", "maxLength": MAX_TEXT_CHARACTERS},
        "domain": {"type": "string"},
        "requested": {"type": "array", "items": {"type": "string"}},
        "now": {"type": "string", "format": "date-time"},
        "schema": {"description": "A schema for this record alone.", "type": ["object", "array"]},
    },
    "examples": [{"text": "fly to Oslo on Friday", "schema": ["origin", "destination", "date"]}],
}
_BODY = {"oneOf": [_RECORD, {"type": "array", "items": _RECORD, "maxItems": MAX_RECORDS}]}


def create_app(nlp: Language, *, local_only: bool = False) -> FastAPI:
    """The app takes the pipeline over: nothing else may use it while the app runs."""
    worker = Worker(nlp)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with worker:
            yield

    app = FastAPI(title="spacy-pcd", lifespan=lifespan, redoc_url=None)
    if local_only:
        # Or a web page could read answers through a name of its own that points to this machine.
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=[*LOOPBACK, "[::1]"])

    @lru_cache(maxsize=16)  # so that a schema's slots are encoded once, not with each request
    def own_schema(as_json: str) -> Schema:
        if len(as_json) > MAX_SCHEMA_CHARACTERS:
            raise HTTPException(413, f"The schema is over {MAX_SCHEMA_CHARACTERS:,} characters.")
        data = json.loads(as_json)
        if not isinstance(data, dict | list):  # a text would be taken as a file's path
            raise ValueError("schema: expected a list of slot names or an object.")
        schema = read_schema(data)
        if sum(len(domain.slots) for domain in schema.domains.values()) > MAX_SCHEMA_SLOTS:
            raise HTTPException(413, f"The schema has over {MAX_SCHEMA_SLOTS} slots.")
        if finder := worker.typer.finder:
            finder.network.check_slots(schema.all_slots.index)
        return worker.typer.with_learned_values(schema)

    async def tag_all(items: list[Any]) -> list[dict[str, Any]]:
        if len(items) > MAX_RECORDS:
            raise HTTPException(413, f"A request may have {MAX_RECORDS:,} records.")
        groups: dict[Schema | None, dict[int, Record]] = {}
        for i, item in enumerate(items):
            given = item.pop("schema", None) if isinstance(item, dict) else None
            schema = None if given is None else own_schema(json.dumps(given))
            record = unlabelled_record(item, f"record {i + 1}")
            if len(record.text) > MAX_TEXT_CHARACTERS:
                raise HTTPException(
                    413, f"{record.origin}: over {MAX_TEXT_CHARACTERS:,} characters."
                )
            check_context(schema or worker.schema, record)
            groups.setdefault(schema, {})[i] = record
        tagged: dict[int, dict[str, Any]] = {}
        for schema, group in groups.items():
            results = await asyncio.wrap_future(worker.submit(list(group.values()), schema))
            tagged.update(zip(group, results, strict=True))
        return [tagged[i] for i in range(len(items))]

    body_docs = {
        "requestBody": {"required": True, "content": {"application/json": {"schema": _BODY}}}
    }

    @app.post("/tag", openapi_extra=body_docs)
    async def tag(request: Request) -> JSONResponse:
        """Fill the slots of one record, or of a list of them."""
        try:
            data = parse_json(await _read_body(request), "The body", parse_constant=_refuse)
            if (
                isinstance(data, dict)
                and "text" not in data
                and isinstance(data.get("records"), list)
            ):
                shared = {"schema": data.get("schema")}
                data = [shared | r if isinstance(r, dict) else r for r in data["records"]]
            is_list = isinstance(data, list)
            tagged = await tag_all(data if is_list else [data])
            return JSONResponse(tagged if is_list else tagged[0])
        except ValueError as error:
            raise HTTPException(422, str(error).encode(errors="replace").decode()) from None
        except ClientDisconnect:  # or it would be logged as a fault of ours
            raise HTTPException(400, "The body was cut short.") from None
        except Overloaded:
            raise HTTPException(503, "The server is busy.", {"Retry-After": "1"}) from None

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/schema")
    async def schema() -> JSONResponse:
        """The schema that the server was started with."""
        return JSONResponse(worker.typer.cfg["schema"])

    @app.get("/", include_in_schema=False)
    async def playground() -> FileResponse:
        return FileResponse(PAGE, headers={"Content-Security-Policy": PAGE_POLICY})

    @app.get("/playground.js", include_in_schema=False)
    async def playground_script() -> FileResponse:
        return FileResponse(PAGE.with_suffix(".js"))

    return app


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON.")


async def _read_body(request: Request) -> str:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise HTTPException(413, f"The body is over {MAX_BODY_BYTES:,} bytes.")
    return body.decode("utf-8-sig")


def serve(nlp: Language, host: str, port: int) -> None:
    app = create_app(nlp, local_only=host in LOOPBACK)
    # Or each full collection would stall all requests while it walks torch's and spaCy's objects.
    gc.collect()
    gc.freeze()
    uvicorn.run(app, host=host, port=port, **SERVER_OPTIONS)
