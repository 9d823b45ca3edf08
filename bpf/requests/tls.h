/* The few messages of TLS and HTTP/2 that can be told by their size alone. */
#pragma once

#include "maps.h"

enum {
	OPENING_TURNS = 4, /* a protocol may ask for TLS first, as PostgreSQL does */
	CLIENT_HELLO_BYTES_MIN = 150,
	HANDSHAKE_SLOT_BITS = 8,
	ALERT_BYTES = 2,
	SETTINGS_ACK_BYTES = 9,
};

/* For a client's last message of a handshake: what that version adds to each message. Else 0. */
static __always_inline __u8 tls_overhead_after(__u32 bytes)
{
	/* 1.3: Finished with either hash, with or without ChangeCipherSpec. */
	if (bytes == 58 || bytes == 64 || bytes == 74 || bytes == 80)
		return 22;
	/* 1.2 with AES-GCM: a resumption, X25519, P-256 or P-384. */
	return bytes == 51 || bytes == 93 || bytes == 126 || bytes == 158 ? 29 : 0;
}

struct known_handshake {
	__u32 check, last_bytes;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << HANDSHAKE_SLOT_BITS);
	__type(key, __u32);
	__type(value, struct known_handshake);
} known_handshakes SEC(".maps");

/* The size of the handshake's last message that `bytes` begin with, or 0. TCP may have joined it
 * to the first request, and then it is that of the last handshake that began in the same way. */
static __always_inline __u32 tls_last_message_bytes(__u64 endpoint, __u32 hello_bytes, __u32 bytes)
{
	__u64 key = mix(endpoint, hello_bytes);
	__u32 slot = key >> (64 - HANDSHAKE_SLOT_BITS), check = key >> 16;
	struct known_handshake *known = bpf_map_lookup_elem(&known_handshakes, &slot);

	if (!known || hello_bytes < CLIENT_HELLO_BYTES_MIN)
		return 0;
	if (tls_overhead_after(bytes))
		*known = (struct known_handshake){ check, bytes };
	return known->check == check && known->last_bytes <= bytes ? known->last_bytes : 0;
}

/* TLS says goodbye with an alert, however long after the last answer. */
static __always_inline bool is_alert_size(__u32 bytes)
{
	return bytes == ALERT_BYTES + 21 || bytes == ALERT_BYTES + 22 || bytes == ALERT_BYTES + 29;
}
