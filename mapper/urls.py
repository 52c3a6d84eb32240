from django.urls import URLPattern, URLResolver, include, path

from mapper import views

urlpatterns: list[URLPattern | URLResolver] = [
    path("health/", views.health, name="health"),
    path("", include("mapper.accounts.views")),
    path("", include("mapper.jobs.views")),
    path("", include("mapper.vocabulary.views")),
    path("", include("review.urls")),
]
