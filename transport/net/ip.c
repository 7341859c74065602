#include "net/ip.h"
#include "base/compiler.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

/* Addresses */

enum { MAPPED_PREFIX_BYTES = 12 };

static bool is_v4(const ip_address *ip)
{
    return IN6_IS_ADDR_V4MAPPED(ip);
}

static ip_address mapped(const struct in_addr *v4)
{
    ip_address ip = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
    memcpy(&ip.s6_addr[MAPPED_PREFIX_BYTES], v4, sizeof *v4);
    return ip;
}

static bool from_socket(const struct sockaddr *address, ip_address *ip)
{
    int family = address != NULL ? address->sa_family : AF_UNSPEC;
    if (family == AF_INET)
        *ip = mapped(&((const struct sockaddr_in *)address)->sin_addr);
    else if (family == AF_INET6)
        *ip = ((const struct sockaddr_in6 *)address)->sin6_addr;
    return family == AF_INET || family == AF_INET6;
}

bool ip_is_loopback(const ip_address *ip)
{
    return is_v4(ip) ? ip->s6_addr[MAPPED_PREFIX_BYTES] == IN_LOOPBACKNET
                     : IN6_IS_ADDR_LOOPBACK(ip);
}

const char *ip_format(const ip_address *ip, char text[IP_TEXT_BYTES])
{
    return is_v4(ip) ? inet_ntop(AF_INET, &ip->s6_addr[MAPPED_PREFIX_BYTES], text, IP_TEXT_BYTES)
                     : inet_ntop(AF_INET6, ip, text, IP_TEXT_BYTES);
}

socklen_t ip_to_socket(const ip_address *ip, uint16_t port, union socket_address *address)
{
    if (!is_v4(ip)) {
        address->v6 = (struct sockaddr_in6){
            .sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = *ip};
        return sizeof address->v6;
    }
    address->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
    memcpy(&address->v4.sin_addr, &ip->s6_addr[MAPPED_PREFIX_BYTES], sizeof address->v4.sin_addr);
    return sizeof address->v4;
}

static bool ip_parse(const char *text, ip_address *ip)
{
    struct in_addr v4;
    if (inet_pton(AF_INET, text, &v4) != 1)
        return inet_pton(AF_INET6, text, ip) == 1;
    *ip = mapped(&v4);
    return true;
}

bool ip_resolve(const char *text, ip_address *ip)
{
    if (ip_parse(text, ip))
        return true;
    struct addrinfo *results;
    if (getaddrinfo(text, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &results) != 0)
        return false;
    bool found = from_socket(results->ai_addr, ip);
    freeaddrinfo(results);
    return found;
}

/* Ports and subnets */

/* Returns what follows the number and its spaces, or NULL. */
static const char *read_number(const char *text, unsigned most, unsigned *number)
{
    text += strspn(text, " ");
    if (!isdigit((unsigned char)*text))
        return NULL;
    for (*number = 0; isdigit((unsigned char)*text); text++)
        if ((*number = *number * 10 + (unsigned)(*text - '0')) > most)
            return NULL;
    return text + strspn(text, " ");
}

bool ports_parse(const char *text, struct ports *ports)
{
    *ports = (struct ports){0};
    if (strcasecmp(text, "any") == 0)
        return true;
    unsigned first = 0;
    text = read_number(text, UINT16_MAX, &first);
    unsigned last = first;
    if (text != NULL && *text == '-')
        text = read_number(text + 1, UINT16_MAX, &last);
    if (text == NULL || *text != '\0' || first == 0 || last < first)
        return false;
    *ports = (struct ports){(uint16_t)first, (uint16_t)last};
    return true;
}

bool subnet_parse(const char *text, struct subnet *subnet)
{
    char address[IP_TEXT_BYTES];
    size_t length = strcspn(text, "/");
    if (length >= sizeof address)
        return false;
    snprintf(address, sizeof address, "%.*s", (int)length, text);
    if (!ip_parse(address, &subnet->ip))
        return false;
    unsigned most = is_v4(&subnet->ip) ? 32 : 128;
    unsigned bits = most;
    const char *end = text[length] == '/' ? read_number(text + length + 1, most, &bits) : "";
    subnet->bits = bits + 128 - most;
    return end != NULL && *end == '\0';
}

static bool subnet_holds(const struct subnet *subnet, const ip_address *ip)
{
    for (unsigned bit = 0; bit < subnet->bits; bit++)
        if ((subnet->ip.s6_addr[bit / 8] ^ ip->s6_addr[bit / 8]) & 0x80 >> bit % 8)
            return false;
    return true;
}

/* Interfaces */

/* A link-local address means nothing without the name of the peer's own interface. */
static bool is_usable(const struct ifaddrs *entry, ip_address *ip)
{
    return (entry->ifa_flags & IFF_UP) && from_socket(entry->ifa_addr, ip) &&
           !IN6_IS_ADDR_LINKLOCAL(ip);
}

static void find_default_route(char name[IF_NAMESIZE])
{
    *name = '\0';
    FILE *routes = fopen("/proc/net/route", "re");
    if (routes == NULL)
        return;
    char line[256];
    while (*name == '\0' && fgets(line, sizeof line, routes) != NULL) {
        size_t length = strcspn(line, "\t");
        if (strncmp(line + length, "\t00000000\t", 10) == 0)
            snprintf(name, IF_NAMESIZE, "%.*s", (int)length, line);
    }
    fclose(routes);
}

/* These have the same address on every host, and lead to none of the others. */
static bool is_private_bridge(const char *name)
{
    static const char *const patterns[] = {"docker*", "virbr*", "br-*", "cni*", "podman*", "lxc*"};
    for (size_t i = 0; i < ARRAY_LENGTH(patterns); i++)
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    return false;
}

/* 169.254/16: a server's link to its own management controller has one, and leads to no other. */
static bool is_self_assigned(const ip_address *ip)
{
    const uint8_t *v4 = &ip->s6_addr[MAPPED_PREFIX_BYTES];
    return is_v4(ip) && v4[0] == 169 && v4[1] == 254;
}

/* Higher is better, and each reason outweighs all that follow it. */
static int merit(const struct ifaddrs *entry, const ip_address *ip, const char *default_route)
{
    bool reasons[] = {!(entry->ifa_flags & IFF_LOOPBACK), (entry->ifa_flags & IFF_RUNNING) != 0,
                      strcmp(entry->ifa_name, default_route) == 0,
                      !is_private_bridge(entry->ifa_name) && !is_self_assigned(ip), is_v4(ip)};
    int sum = 1;
    for (size_t i = 0; i < ARRAY_LENGTH(reasons); i++)
        sum = 2 * sum + reasons[i];
    return sum;
}

static bool fits(const char *wanted, const char *name, const ip_address *ip)
{
    struct subnet subnet;
    if (wanted == NULL)
        return true;
    return subnet_parse(wanted, &subnet) ? subnet_holds(&subnet, ip)
                                         : fnmatch(wanted, name, 0) == 0;
}

bool interface_find(const char *wanted, struct interface *found)
{
    struct ifaddrs *all;
    if (getifaddrs(&all) != 0)
        return false;
    char default_route[IF_NAMESIZE];
    find_default_route(default_route);
    int best = 0;
    for (const struct ifaddrs *entry = all; entry != NULL; entry = entry->ifa_next) {
        ip_address ip;
        if (!is_usable(entry, &ip) || !fits(wanted, entry->ifa_name, &ip) ||
            merit(entry, &ip, default_route) <= best)
            continue;
        best = merit(entry, &ip, default_route);
        found->ip = ip;
        snprintf(found->name, sizeof found->name, "%s", entry->ifa_name);
    }
    freeifaddrs(all);
    errno = ENODEV;
    return best > 0;
}

void interfaces_describe(char *text, size_t capacity)
{
    snprintf(text, capacity, "none");
    struct ifaddrs *all;
    if (getifaddrs(&all) != 0)
        return;
    size_t used = 0;
    for (const struct ifaddrs *entry = all; entry && used < capacity; entry = entry->ifa_next) {
        ip_address ip;
        char address[IP_TEXT_BYTES];
        if (is_usable(entry, &ip))
            used += (size_t)snprintf(text + used, capacity - used, "%s%s (%s)", used ? ", " : "",
                                     entry->ifa_name, ip_format(&ip, address));
    }
    freeifaddrs(all);
}
