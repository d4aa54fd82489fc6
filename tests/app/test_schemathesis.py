"""Requests made from the OpenAPI document, valid and not: no 5xx, and no reply off its schema."""

import schemathesis
from hypothesis import settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from app.main import app

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]

schema = schemathesis.openapi.from_asgi("/openapi.json", app)
schema.config.seed = 0


@schema.parametrize()
@settings(max_examples=settings.default.max_examples // 6)
def test_replies_keep_to_the_schema(case):
    case.call_and_validate(checks=CHECKS)
