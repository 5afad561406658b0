"""Signing a browser in with the API token."""

import re
from urllib.parse import parse_qs

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import RedirectResponse, Response

from zonewarden.api.access import SESSION_COOKIE, SESSION_SECONDS, Gate
from zonewarden.api.rendering import render

router = APIRouter(include_in_schema=False)

_LARGEST_FORM = 16 * 1024
# Browsers read `//host` and `/\host` as another site.
_OWN_PAGE = re.compile(r"/(?![/\\])[!-~]*")


@router.get("/sign-in")
def form(request: Request, to: str = "/") -> Response:
    if request.app.state.gate is None:
        return RedirectResponse("/", 303)
    return render(request, "sign_in", to=_own_page(to), refused=False)


@router.post("/sign-in")
async def sign_in(request: Request) -> Response:
    gate: Gate | None = request.app.state.gate
    if gate is None:
        return RedirectResponse("/", 303)
    fields = await _read_form(request)
    to = _own_page(fields.get("to", "/"))
    if not gate.is_token(fields.get("token", "").encode()):
        refusal = render(request, "sign_in", 401, to=to, refused=True)
        refusal.headers["WWW-Authenticate"] = "Bearer"
        return refusal
    response = RedirectResponse(to, 303)
    secure = "https" in (request.scope["scheme"], request.headers.get("x-forwarded-proto"))
    response.set_cookie(SESSION_COOKIE, gate.new_session(), SESSION_SECONDS, secure=secure, httponly=True)
    return response


@router.post("/sign-out")
def sign_out() -> Response:
    response = RedirectResponse("/sign-in", 303)
    response.delete_cookie(SESSION_COOKIE)
    return response


def _own_page(address: str) -> str:
    return address if _OWN_PAGE.fullmatch(address) else "/"


async def _read_form(request: Request) -> dict[str, str]:
    """Anyone may post here, so no more is read than a token needs."""
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > _LARGEST_FORM:
            raise HTTPException(413, "The form is too large.")
    return {name: values[0] for name, values in parse_qs(body.decode(errors="replace")).items()}
