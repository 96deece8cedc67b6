"""For gunicorn --preload: a Django shop that keeps its charges in ./shop.db.

A charge's amount chooses what its handler does after the commit.
"""

import time

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import connection, transaction
from django.http import JsonResponse
from django.urls import path

THROWS, HANGS = 13, 14

settings.configure(
    SECRET_KEY="for tests only",
    ALLOWED_HOSTS=["*"],
    ROOT_URLCONF=__name__,
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "shop.db",
                           "OPTIONS": {"timeout": 30}}},
)


def charge(amount):
    with transaction.atomic(), connection.cursor() as cursor:
        number = cursor.execute("INSERT INTO charges VALUES (%s)", [amount]).lastrowid
    if amount == THROWS:
        raise ConnectionError("the receipt could not be mailed")
    if amount == HANGS:
        time.sleep(600)
    return number


def create_charge(request):
    return JsonResponse({"id": f"ch_{charge(int(request.POST['amount']))}"})


urlpatterns = [path("v1/charges", create_charge)]

with connection.cursor() as setup:
    setup.execute("PRAGMA synchronous = OFF")
    setup.execute("CREATE TABLE charges (amount INTEGER)")
connection.close()

application = get_wsgi_application()
