package lib.portrange_test

import data.lib.portrange

test_valid_items[item] if {
	some item, expected in {
		"1": [1, 1],
		"65535": [65535, 65535],
		"1-65535": [1, 65535],
		"7-7": [7, 7],
		"\t0000030100 - 030199\n": [30100, 30199],
	}

	portrange.parse_ranges(item) == {expected}
}

test_invalid_items[item] if {
	some item in {
		"0", "0-5", "65536", "1-65536", "30200-30100", "30100-", "-30100", "1-2-3", "30100 30200",
		"99999999999999999999999", "1e3", "30100.0", "+30100", "0x10", "٣٠١٠٠", "30100–30199", "none", "n a",
	}

	portrange.parse_ranges(item) == set()
	portrange.find_error(item) == sprintf("has the invalid item %q", [item])
}

test_valid_annotations[annotation] if {
	some annotation in {"na", " NA\n", "nA", "30100,", ",30100", "30100, ,30200-30299"}

	not portrange.find_error(annotation)
}

test_an_unquoted_number_is_invalid if portrange.find_error(30100) == "is 30100, not a string"
