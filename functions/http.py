"""The HTTP trigger: every path goes to the API."""

import asyncio
import os

import azure.functions as func

from functions.process import once, serverless_app

blueprint = func.Blueprint()


@once
def _api() -> func.AsgiMiddleware:
    from taskmaster.api.app import create_api
    from taskmaster.api.auth import app_service_auth

    return func.AsgiMiddleware(create_api(serverless_app(), app_service_auth(os.environ)))


# Anonymous only means that no function key is needed. The API itself wants a signed-in caller.
@blueprint.route(route="{*path}", auth_level=func.AuthLevel.ANONYMOUS)
async def api(req: func.HttpRequest) -> func.HttpResponse:
    middleware = await asyncio.to_thread(_api)  # Building it would stall the worker's one event loop.
    response: func.HttpResponse = await middleware.handle_async(req)
    return response
