"""How a load reads in a list: `{% load loads %}`."""

from django import template

from loadmanagement.loads.badges import latest_badge, load_badge

register = template.Library()
register.filter(load_badge)
register.filter(latest_badge)
