import pytest

from loadmanagement.models import UsedTable
from monitoring.alerts.models import AlertRule, Delivery, SourceExpectation
from tests.support.deliveries import load_at, march, record
from tests.support.staff import MONITORING, Staff

TABLES, PAGE = "loadmanagement/usedtable/", "service-levels/"


@pytest.fixture
def admin(night):
    return Staff("admin", "Administrator")


def test_a_past_night_says_how_late_its_deliveries_were_whatever_the_deadline_is_now(night, api):
    table = night.table(deadline="06:00")
    night.go_to(march(12, 8, 10))
    load_at(night, "orders", march(11, 2), march(12, 8, 9))
    record(night)
    assert "Late by 2h 10m" in Staff("on call", "Viewer").open().text()
    night.wait(minutes=1)
    api.patch(f"tables/{table.pk}", {"deadline": "09:00"})
    night.go_to(march(19, 13))
    record(night)

    viewer = Staff("viewer", "Viewer")
    page = viewer.open(night="2024-03-12")
    assert "Expected 1 Delivered 1 Late 1 Never started 0 erp.dbo.orders Late by 2h 10m" in page.text()
    assert f"/admin/{PAGE}deliveries/{Delivery.objects.get(outcome='late').pk}/" in page.links
    assert "Expected 1 Delivered 1 Late 0" in viewer.open(night="2024-03-11").text()
    assert "Delivered 0 Late 1 Never started 1" in viewer.open(night="2024-03-15").text()
    whole = viewer.open(
        "alerts/sourceexpectation/late/", since="2024-03-11T12:00Z", until="2024-03-12T12:00Z"
    )
    assert "Late by 2h 10m" in whole.text()


def test_the_list_the_form_and_monitoring_show_what_a_table_inherits(night, admin):
    table = night.table()
    form = {"source": "erp", "owner": "Sales", "deadline": "06:00", "deadline_zone": "Europe/Paris"}
    admin.post("alerts/sourceexpectation/add/", **form)
    words = "Due at 06:00 every day (Europe/Paris)"
    for path in (TABLES, f"{TABLES}{table.pk}/change/"):
        text = admin.open(path).text()
        assert f"{words} From its source, next due Mar 12, 05:00" in text
        assert "Sales" in text
    text = admin.open(MONITORING, table=table.pk).text()
    assert f"Owner Sales Deadline, set on the source erp {words}" in text
    assert "Next due Mar 12, 05:00" in text
    assert "No deadline" not in admin.open(f"{TABLES}add/").text()


def test_sources_and_owners_are_chosen_from_those_that_tables_have(night, admin):
    night.table("orders", owner="Sales")
    night.table("lines", source="ERP")
    sources, rules = "alerts/sourceexpectation/", "alerts/alertrule/"
    assert "(2 tables)" in admin.open(sources + "add/").text()
    assert "No table has “EPR”" in admin.post(sources + "add/", source="EPR", deadline="06:00").text
    for wrong in ({"source": "ERP, HR"}, {"owner": "Slaes"}):
        assert "No table has" in admin.post(rules + "add/", channel="default", **wrong).text
    assert (SourceExpectation.objects.count(), AlertRule.objects.count()) == (0, 0)

    admin.post(rules + "add/", channel="default", source="erp", owner="sales")
    assert [rule.table_count for rule in admin.open(rules).rows] == [1]
    gone = SourceExpectation.objects.create(environment=night.environment, source="gone")
    assert "gone No tables" in admin.open(sources).text()
    admin.post(f"{sources}{gone.pk}/change/", source="gone", owner="Nobody")
    assert SourceExpectation.objects.get().owner == "Nobody"


def test_a_table_with_loads_is_retired_and_not_deleted(night, admin):
    night.load()
    table = UsedTable.objects.get()
    chosen = {"_selected_action": table.pk}
    for response in (
        admin.get(f"{TABLES}{table.pk}/delete/"),
        admin.post(TABLES, action="delete_selected", **chosen),
    ):
        assert "turn off Active" in response.text
        assert "permission" not in response.text
    admin.post(TABLES, action="deactivate", **chosen)
    assert not UsedTable.objects.get().active
    assert table.revisions.first().history_actor == "admin"


def test_a_month_by_owner_source_product_and_table(night, api):
    night.go_to(march(12, 9))
    night.table("orders", deadline="06:00", owner="=Sales")
    night.table("<b>lines", deadline="06:00")
    load_at(night, "orders", *(march(day, 2) for day in (0, 1, 2)), march(3, 7))
    load_at(night, "orders", *(march(day, 2) for day in range(4, 13)))
    load_at(night, "<b>lines", march(11, 4))
    night.load("<b>lines", error="Timeout")
    night.sweep()
    api.post("products", {"name": "Own", "tables": ["erp.dbo.orders"], "deadline": "08:00"})
    api.post("products", {"name": "Borrowed", "tables": ["erp.dbo.<b>lines"]})
    record(night)
    viewer = Staff("viewer", "Viewer")

    page = viewer.open(PAGE)
    assert "share 85.7% On time 12 Late 1 Missed 1 Excused 0 Usually lands 3h 59m before" in page.section(
        "totals"
    )
    assert "No owner 50% 1 0 1 0 1h 59m before" in page.section("levels")
    assert "<b>lines" not in page.html
    assert "erp 85.7%" in viewer.open(PAGE, by="source").section("levels")
    assert "On time 1 Late 0 Missed 0" in viewer.open(PAGE, month="2024-02").section("totals")
    products = viewer.open(PAGE, by="product").section("levels")
    assert "Borrowed By its tables' deadlines 50%" in products
    assert "Own 100% 12" in products
    ownerless = viewer.open(PAGE + next(link for link in page.links if "owner=&" in link))
    assert [level.name for level in ownerless.context["page"]] == ["erp.dbo.<b>lines"]
    assert "Late by 1h 01m" in viewer.open(PAGE, day="2024-03-03").section("late")

    levels = viewer.download(PAGE, export="levels")
    assert [(row["owner"], row["on_time_percent"]) for row in levels] == [
        ("No owner", "50.0"),
        ("'=Sales", "91.6"),
    ]
    assert len(viewer.download(PAGE, export="deliveries", owner="=sales")) == 12
    for odd in (
        {"month": "0001-01"},
        {"by": "x"},
        {"table": 10**18},
        {"product": 10**18},
        {"day": "1900-01-01"},
    ):
        viewer.open(PAGE, **odd)
    assert Staff("nobody").get(PAGE).status_code == 403


def test_a_load_that_is_still_running_is_drawn_past_the_deadline(night):
    night.table(deadline="06:00")
    night.go_to(march(12, 7))
    night.send(night.reports(at=march(12, 5))[0])
    record(night)
    page = Staff("viewer", "Viewer").open(f"{PAGE}deliveries/{Delivery.objects.get().pk}/")
    assert (page.context["axis"], page.context["deadline"]) == ((march(12, 5), march(12, 7)), 50)


def test_the_chain_goes_on_through_tables_that_never_started(night):
    night.go_to(march(12, 9))
    night.table("mart", deadline="06:00")
    load_at(night, "prices", march(4, 1), march(11, 1))
    load_at(night, "orders", *(march(day, 1) for day in range(7, 12)))
    load_at(night, "staged", *(march(day, 2) for day in range(7, 12)), Inputs=["erp.dbo.orders"])
    inputs = ["erp.dbo.prices", "erp.dbo.staged"]
    load_at(night, "mart", *(march(day, 3) for day in range(7, 12)), Inputs=inputs)
    night.load("orders", at=march(12, 1), error="Login failed.")
    record(night, "mart")

    page = Staff("viewer", "Viewer").open(f"{PAGE}deliveries/{Delivery.objects.get(outcome='missed').pk}/")
    assert [(link.table.names[2], link.remarks) for link, _ in page.context["links"]] == [
        ("orders", ["It failed: Login failed."]),
        ("staged", ["It never started."]),
        ("mart", ["It never started."]),
    ]


def test_a_late_delivery_opens_the_chain_of_loads_that_made_it_late(night):
    night.go_to(march(12, 9))
    night.table("mart", deadline="06:00")
    inputs = {"Inputs": ["erp.dbo.orders", "erp.dbo.prices"]}
    load_at(night, "prices", *(march(day, 1) for day in range(7, 13)))
    load_at(night, "orders", *(march(day, 2) for day in range(7, 12)))
    load_at(night, "mart", *(march(day, 3) for day in range(7, 12)), **inputs)
    night.load("orders", at=march(12, 2), error="Login failed.")
    night.load("orders", at=march(12, 6), seconds=3600)
    night.load("mart", at=march(12, 7, 5), **inputs)
    record(night, "mart")

    page = Staff("viewer", "Viewer").open(f"{PAGE}deliveries/{Delivery.objects.get(outcome='late').pk}/")
    assert [(link.table.name, link.remarks) for link, _ in page.context["links"]] == [
        (
            "erp.dbo.orders",
            [
                "It failed: Login failed.",
                "Its last attempt started 4h 00m later than usual.",
                "It took 1h 00m, where 1m 00s is usual.",
            ],
        ),
        ("erp.dbo.mart", ["Its last attempt started 4h 05m later than usual."]),
    ]
    assert "Late by 1h 06m" in page.text()
