#pragma once

// Asks the kernel (sock_diag(7)) which user owns the other end of a TCP
// connection. An uncertain result is an error, never a user id.

#include <sys/types.h>

#include <expected>
#include <string>

namespace swactor::security {

/// A user id of this process's user namespace, or why there is none. The error
/// is empty if the peer has closed the connection.
using uid_result = std::expected<uid_t, std::string>;

/// Returns the owner of the socket that connected to the accepted `descriptor`.
uid_result get_client_uid(int descriptor);

/// Returns the owner of the socket that the dialled `descriptor` is connected
/// to, or of its listener if the server has not accepted it yet.
uid_result get_server_uid(int descriptor);

} // namespace swactor::security
