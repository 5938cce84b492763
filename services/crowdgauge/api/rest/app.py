"""The ASGI application: the operations, the probes, the console and the OpenAPI page."""

from collections.abc import Awaitable, Callable, Mapping
from functools import cache, partial
from itertools import product

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.exceptions import HTTPException
from starlette.routing import Route

from crowdgauge.api.errors import ApiError, ErrorReason
from crowdgauge.api.gateway import Gateway
from crowdgauge.api.operation import Operation
from crowdgauge.api.operations import OPERATIONS
from crowdgauge.api.rest.cors import enable_cors
from crowdgauge.api.rest.endpoint import create_error_response, handle_request
from crowdgauge.api.rest.openapi import build_openapi
from crowdgauge.console.routes import create_console_router
from crowdgauge.telemetry.probes import build_readiness_response


def create_app(gateway: Gateway) -> FastAPI:
    # By default, Swagger UI sends the OpenAPI document to a public validator.
    app = FastAPIOffline(
        title="crowdgauge", redoc_url=None, swagger_ui_parameters={"validatorUrl": None}
    )
    # This shadows FastAPI's route, which would build the document on the event loop.
    get_openapi_response = cache(lambda: JSONResponse(build_openapi()))
    app.router.routes.insert(0, Route("/openapi.json", lambda _request: get_openapi_response()))
    app.add_exception_handler(HTTPException, partial(_handle_routing_error, gateway))
    if gateway.settings.cors_origins:
        enable_cors(app, gateway.settings.cors_origins)

    operations_by_path: dict[str, dict[str, Operation]] = {}
    for operation in OPERATIONS:
        operations_by_path.setdefault(operation.path, {})[operation.method] = operation
    # A trailing slash is routed too: behind a TLS proxy, FastAPI would redirect it to http://.
    for suffix, (path, operations) in product(("", "/"), operations_by_path.items()):
        endpoint = _create_endpoint(gateway, operations)
        app.add_api_route(path + suffix, endpoint, methods=list(operations))

    _add_console_routes(app, gateway)

    @app.api_route("/healthz", methods=["GET", "HEAD"])
    async def get_liveness_status() -> Response:
        return JSONResponse({"status": "ok"})

    @app.api_route("/startupz", methods=["GET", "HEAD"])
    async def get_startup_status() -> Response:
        if gateway.backend.has_started():
            return JSONResponse({"status": "ok"})
        return JSONResponse({"status": "starting"}, 503)

    @app.api_route("/readyz", methods=["GET", "HEAD"])
    async def get_readiness_status() -> Response:
        return JSONResponse(*build_readiness_response(await gateway.get_dependency_errors()))

    @app.get("/metrics")
    def get_metrics() -> Response:
        body = generate_latest(gateway.backend.registry)
        return Response(body, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return app


def _add_console_routes(app: FastAPI, gateway: Gateway) -> None:
    tokens = gateway.authorizer.token_authenticator
    get_token_origin = tokens.get_token_origin if tokens else None
    app.include_router(create_console_router(get_token_origin=get_token_origin))

    @app.get("/console/oidc.json")
    async def get_oidc_settings(request: Request) -> Response:
        try:
            settings = await tokens.get_console_settings() if tokens else None
        except ApiError as error:
            gateway.telemetry.report_routing_error(error, request.headers.get("traceparent"))
            return create_error_response(error)
        return JSONResponse(settings, headers={"cache-control": "no-store"})


def _create_endpoint(
    gateway: Gateway, operations_by_method: Mapping[str, Operation]
) -> Callable[[Request], Awaitable[Response]]:
    # FastAPI's parameter binding is not used: it would read the body before authentication, and
    # its error messages would differ from the gRPC ones.
    async def dispatch_request(request: Request) -> Response:
        return await handle_request(gateway, operations_by_method[request.method], request)

    return dispatch_request


async def _handle_routing_error(gateway: Gateway, request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    reason = ErrorReason.WRONG_METHOD if error.status_code == 405 else ErrorReason.NOT_FOUND
    message = "no operation has this method and path; /docs lists the operations"
    api_error = ApiError(reason, message)
    gateway.telemetry.report_routing_error(api_error, request.headers.get("traceparent"))
    response = create_error_response(api_error)
    response.headers.update(error.headers or {})
    return response
