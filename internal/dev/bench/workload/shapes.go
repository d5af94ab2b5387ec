package workload

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

const countries = "US|DE|GB|FR|JP|CA|BR|IN|AU|ES|IT|NL|MX|SE|PL|KR|CH|AT|BE|DK|NO|FI|IE|PT|NZ|SG|ZA|AR|CL|CZ"

// orders has 16 flat columns, always present and in one order.
func orders() value {
	const step = 20 * time.Second
	return object(
		always("id", rowID(100_000_000)),
		always("uuid", uuid()),
		always("customer_id", about(400_000, entityID)),
		always("ship_date", moment(dateLayout, step, 7*day)),
		always("created_at", moment(millisLayout, step, time.Hour)),
		always("status", enum("delivered|shipped|paid|pending|cancelled|returned")),
		always("channel", enum("web|mobile_app|store|marketplace|phone")),
		always(Key30, evenEnum(countries)),
		always(Key5000, integer(1, 5_000)),
		always(Key50000, integer(100_000, 149_999)),
		always("quantity", count(1, 20)),
		always("unit_price", fraction(1, 500, 2)),
		always("total", fraction(1, 3000, 2)),
		always("gift", boolean(8)),
		always("coupon", nullable(70, text(literal("SAVE"), count(5, 400)))),
		always("note", prose(2, 10)),
	)
}

// events has three nested shapes under one envelope.
func events() value {
	envelope := func(kind string, body ...field) value {
		return object(slices.Concat([]field{
			always("id", rowID(5_000_000_000)),
			always("type", quoted(kind)),
			always("at", moment(millisLayout, 100*time.Millisecond, 5*time.Second)),
			always("session", text(hex(16))),
			always("user", about(200_000, object(
				always("id", entityID),
				always("handle", text(entityWord(1), literal("_"), entityWord(2))),
				always("plan", enum("free|team|business|enterprise")),
			))),
			always("device", object(
				always("os", enum("android|ios|windows|macos|linux")),
				always("version", text(count(9, 18), literal("."), count(0, 7))),
				always("geo", object(
					always("country", enum(countries)),
					always("lat", fraction(-60, 70, 4)),
					always("lon", fraction(-180, 180, 4)),
				)),
			)),
		}, body)...)
	}
	url := text(literal("https://shop.example.com/"), word, literal("/"), word, literal("?ref="), hex(6))
	view := envelope("page_view", always("page", object(
		always("url", url),
		always("title", prose(3, 9)),
		always("referrer", nullable(40, url)),
		always("timings", array(2, 5, object(
			always("name", evenEnum("dns|connect|first_byte|paint|interactive")),
			always("ms", fraction(0, 900, 1)),
		))),
	)))
	purchase := envelope("purchase", always("cart", object(
		always("currency", enum("USD|EUR|GBP|JPY|CAD")),
		always("total", fraction(5, 2000, 2)),
		always("items", array(2, 8, object(
			always("sku", text(literal("SKU-"), count(10_000, 60_000))),
			always("name", prose(2, 4)),
			always("quantity", count(1, 6)),
			always("price", fraction(1, 400, 2)),
			always("tags", array(0, 4, text(word))),
		))),
	)))
	review := envelope("review", always("review", object(
		always("stars", integer(1, 5)),
		always("verified", boolean(80)),
		always("title", prose(2, 8)),
		always("body", prose(30, 190)),
	)))
	return oneOf(weighted{5, view}, weighted{3, purchase}, weighted{2, review})
}

// wide has 150 columns. Each but the id is in a random quarter of the records.
func wide() value {
	kinds := []struct {
		suffix string
		value  value
	}{
		{"count", count(0, 5000)},
		{"rate", fraction(0, 100, 3)},
		{"state", enum("ok|idle|busy|degraded|offline|unknown")},
		{"bytes", integer(0, 50_000_000)},
		{"on", boolean(60)},
		{"tag", text(word)},
		{"avg", fraction(-50, 950, 2)},
		{"code", count(200, 520)},
		{"seen", moment(secondsLayout, time.Second, day)},
		{"msg", prose(1, 4)},
	}
	fields := []field{always("id", rowID(1))}
	for group := range strings.FieldsSeq("cpu mem disk net fan gpu db api dns tls job log app vm bus") {
		for _, kind := range kinds {
			fields = append(fields, sometimes(0.25, fmt.Sprintf("%s_%s", group, kind.suffix), kind.value))
		}
	}
	return object(fields[:150]...)
}
