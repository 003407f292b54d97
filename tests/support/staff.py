"""Reads the pages in process, as a staff member would."""

import csv
import re
from datetime import timedelta
from html import unescape

from django.contrib.auth.models import Group, User
from django.test import Client
from django.utils import timezone

from config_log.models import Environment

MONITORING = "loadmanagement/monitoring/"


def ago(**period):
    return (timezone.now() - timedelta(**period)).isoformat()


def load_page(receipt):
    return f"loadmanagement/loadlog/{receipt['load_id']}/change/"


class Page:
    def __init__(self, response):
        assert response.status_code == 200
        self.html, self.context = response.text, response.context

    def text(self, after='id="main"', before=None):
        """The words between two pieces of markup."""
        part = self.html[self.html.index(after) :].partition(">")[2]
        part = part.partition(before)[0] if before else part
        return " ".join(unescape(re.sub(r"<[^>]*>?", " ", part)).split())

    def section(self, id):
        return self.text(f'id="{id}"', "</section>")

    @property
    def links(self):
        return [unescape(link) for link in re.findall(r'<a [^>]*href="([^"]*)"', self.html)]

    @property
    def rows(self):
        """Of an admin list."""
        return list(self.context["cl"].result_list)


class Staff:
    def __init__(self, name, *roles, **role_by_environment):
        self.user = User.objects.create(username=name, is_staff=True)
        self.user.groups.set(Group.objects.filter(name__in=roles))
        for environment, role in role_by_environment.items():
            self.user.environment_roles.create(role=role, environment=Environment.objects.named(environment))
        self.client = Client()
        self.client.force_login(self.user)

    def get(self, path="", **query):
        return self.client.get(path if path.startswith("/") else f"/admin/{path}", query, follow=True)

    def open(self, path="", **query):
        return Page(self.get(path, **query))

    def post(self, path, **form):
        return self.client.post(f"/admin/{path}", form, follow=True)

    def download(self, path, **query):
        text = b"".join(self.get(path, **query).streaming_content).decode("utf-8-sig")
        return list(csv.DictReader(text.splitlines(keepends=True)))
