"""The review app's pages. Each module of views lists its own."""

from django.urls import URLPattern, URLResolver, include, path

urlpatterns: list[URLPattern | URLResolver] = [
    path("", include("review.views.lists")),
    path("", include("review.views.uploads")),
    path("", include("review.views.upgrade")),
]
