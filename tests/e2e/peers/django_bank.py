"""For gunicorn --preload: Django on PostgreSQL, with JWTs, sessions and a table of attempts.

While the file ./hold exists, a charge stops: before its commit if its amount is odd, else after.
"""

import functools
import os
import time

import django
import jwt
from django.conf import settings
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from django.db import connection, transaction
from django.http import HttpResponse, JsonResponse
from django.middleware.csrf import get_token
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.csrf import csrf_exempt

THROWS = 1013  # the amount whose form fails after its commit

settings.configure(
    SECRET_KEY="for tests only, and long enough for HS256",
    ALLOWED_HOSTS=["*"],
    ROOT_URLCONF=__name__,
    DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", "HOST": "127.0.0.1",
                           "PORT": os.environ["BANK_DATABASE_PORT"], "USER": "idemproxy",
                           "NAME": "postgres"}},
    INSTALLED_APPS=[f"django.contrib.{name}" for name in ("auth", "contenttypes", "sessions")],
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        "django.contrib.messages.middleware.MessageMiddleware",
        f"{__name__}.release_login_redirects",
    ],
)
django.setup()

# These need the settings.
from django.contrib import auth, messages  # noqa: E402
from django.contrib.auth.decorators import login_required  # noqa: E402
from django.contrib.auth.models import User  # noqa: E402
from django.contrib.auth.views import redirect_to_login  # noqa: E402


def sql(statement, *values):
    """Returns the first row, if there is one."""
    with connection.cursor() as cursor:
        cursor.execute(statement, values)
        return cursor.fetchone() if cursor.description else None


def charge(request):
    return sql("INSERT INTO charges (customer, amount) VALUES (%s, %s) RETURNING id",
               request.user.username, int(request.POST["amount"]))[0]


def issue_token(request, name):
    user, _ = User.objects.get_or_create(username=name)
    claims = {"sub": str(user.pk), "exp": int(time.time()) + int(request.GET["seconds"]),
              "jti": os.urandom(8).hex()}
    return HttpResponse(jwt.encode(claims, settings.SECRET_KEY, "HS256"))


def token_required(view):
    @csrf_exempt
    @functools.wraps(view)
    def checked(request):
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        try:
            claims = jwt.decode(token, settings.SECRET_KEY, ["HS256"])
            request.user = User.objects.get(pk=claims["sub"], is_active=True)
        except (jwt.InvalidTokenError, User.DoesNotExist) as error:
            return JsonResponse({"error": type(error).__name__}, status=401,
                                headers={"WWW-Authenticate": "Bearer"})
        return view(request)
    return checked


@token_required
def account(request):
    return JsonResponse({"id": request.user.pk, "livemode": True})


def hold_if(condition):
    while condition and os.path.exists("hold"):
        time.sleep(0.1)


@token_required
def create_charge(request):
    attempt, amount = request.headers["Idempotency-Attempt"], int(request.POST["amount"])
    with transaction.atomic():
        # The primary key refuses an attempt that was fenced.
        sql("INSERT INTO attempts (id, fenced) VALUES (%s, false)", attempt)
        response = JsonResponse({"id": charge(request), "amount": amount})
        sql("UPDATE attempts SET answer = %s WHERE id = %s", response.content.decode(), attempt)
        hold_if(amount % 2 == 1)
    hold_if(amount % 2 == 0)
    return response


@token_required
def settle(request):
    attempt = request.headers["Idempotency-Attempt"]
    # This waits for a transaction that has inserted the attempt and is still open.
    sql("INSERT INTO attempts (id, fenced) VALUES (%s, true) ON CONFLICT DO NOTHING", attempt)
    fenced, answer = sql("SELECT fenced, answer FROM attempts WHERE id = %s", attempt)
    return HttpResponse(answer or "", content_type="application/json", headers={
        "Idempotency-Attempt": attempt, "Idempotency-Record": "release" if fenced else "keep"})


def release_login_redirects(get_response):
    def middleware(request):
        response = get_response(request)
        if response.get("Location", "").startswith(settings.LOGIN_URL):
            response["Idempotency-Record"] = "release"
        return response
    return middleware


def me(request):
    if request.user.is_authenticated:
        return JsonResponse({"id": request.user.pk})
    return redirect_to_login(request.headers.get("X-Forwarded-Uri", "/"))


def log_in(request, name):
    auth.login(request, User.objects.get_or_create(username=name)[0])
    return HttpResponse()


def rotate_session(request):
    request.session.cycle_key()
    return HttpResponse()


@login_required
def checkout(request):
    if request.method == "GET":
        return HttpResponse(get_token(request))
    number = charge(request)
    if int(request.POST["amount"]) == THROWS:
        raise ConnectionError("the receipt could not be mailed")
    messages.success(request, "Thank you")
    return redirect(f"/orders/{number}")


urlpatterns = [
    path("token/<name>", issue_token),
    path("api/me", account),
    path("v1/account", account),
    path("v1/charges", create_charge),
    path("idempotency/settle", settle),
    path("me", me),
    path("login/<name>", log_in),
    path("rotate", rotate_session),
    path("checkout", checkout),
]

call_command("migrate", verbosity=0)
sql("CREATE TABLE IF NOT EXISTS charges (id serial, customer text, amount integer)")
sql("CREATE TABLE IF NOT EXISTS attempts (id text PRIMARY KEY, fenced boolean, answer text)")
connection.close()

application = get_wsgi_application()
