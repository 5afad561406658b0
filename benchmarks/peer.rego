# What conftest checks in the comparison: ten placement rules that need only one document.
package main

spec := input.spec.template.spec

selector := spec.nodeSelector

named contains selector["topology.kubernetes.io/zone"]

named contains zone if {
	required := spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution
	some expression in required.nodeSelectorTerms[_].matchExpressions
	expression.key == "topology.kubernetes.io/zone"
	some zone in expression.values
}

domains := {regex.replace(zone, `ai\d+`, "") | some zone in named}

deny contains "zones share a failure domain" if count(domains) < count(named)

deny contains "replicas are in one zone" if {
	count(named) == 1
	input.spec.replicas >= 2
}

deny contains "not a zone" if {
	some zone in named
	not regex.match(`^[a-z]+-[a-z]+\d+-(ai\d+)?[a-z]$`, zone)
}

deny contains "another region" if {
	some zone in domains
	substring(zone, 0, 11) != "us-central1"
}

deny contains "a selector value is no string" if {
	some value in selector
	type_name(value) != "string"
}

deny contains "a custom class with Spot" if {
	selector["cloud.google.com/gke-spot"]
	regex.match(`^[a-z]`, selector["cloud.google.com/compute-class"])
}

deny contains "zones beside zoneTypes" if {
	some priority in input.spec.priorities
	count({"zones", "zoneTypes"} & object.keys(priority.location)) == 2
}

deny contains "a reservation for Spot" if {
	some priority in input.spec.priorities
	priority.spot
	priority.reservations.affinity == "Specific"
}

deny contains "an unknown reservation type" if {
	kind := input.spec.reservationAffinity.consumeReservationType
	not kind in {"NO_RESERVATION", "ANY_RESERVATION", "ANY_RESERVATION_THEN_FAIL", "SPECIFIC_RESERVATION"}
}

deny contains "a specific reservation without a name" if {
	input.spec.reservationAffinity.consumeReservationType == "SPECIFIC_RESERVATION"
	not input.spec.reservationAffinity.values
}
