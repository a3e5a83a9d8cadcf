"""The Azure Functions app. The host allows 30 seconds for importing this, so it loads almost nothing."""

import azure.functions as func

from functions import http, queues, timer

app = func.FunctionApp()
app.register_blueprint(timer.blueprint)
app.register_blueprint(queues.blueprint)
app.register_blueprint(http.blueprint)
