/* IP addresses and ports, as settings name them, and this machine's interfaces. */
#ifndef PLAIT_NET_IP_H
#define PLAIT_NET_IP_H

#include <arpa/inet.h>
#include <net/if.h>
#include <stdbool.h>
#include <stdint.h>

/* An IPv4 address is kept in its IPv6-mapped form. */
typedef struct in6_addr ip_address;

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

enum { IP_TEXT_BYTES = INET6_ADDRSTRLEN };

bool ip_is_loopback(const ip_address *ip);
const char *ip_format(const ip_address *ip, char text[IP_TEXT_BYTES]);
socklen_t ip_to_socket(const ip_address *ip, uint16_t port, union socket_address *address);
/* A literal address, or a host's name. */
bool ip_resolve(const char *text, ip_address *ip);

struct ports {
    uint16_t first, last; /* 0: any */
};

/* "any", "7000" or "7000-7099". */
bool ports_parse(const char *text, struct ports *ports);

struct subnet {
    ip_address ip;
    unsigned bits;
};

/* "10.0.0.0/8", or one address. */
bool subnet_parse(const char *text, struct subnet *subnet);

struct interface {
    char name[IF_NAMESIZE];
    ip_address ip;
};

/* The best interface that is up and fits a name such as "ib*", or a subnet. With NULL, the one
 * that other hosts are most likely to reach, which is loopback only if there is no other. Sets
 * errno, to ENODEV if none fits. */
bool interface_find(const char *wanted, struct interface *found);
/* Those that are up, for an error message. */
void interfaces_describe(char *text, size_t capacity);

#endif
