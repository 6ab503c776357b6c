#include "ctl/certs.hpp"

#include "cli/command_line.hpp"
#include "ctl/authority.hpp"
#include "security/certificate.hpp"
#include "supervision/spec_validator.hpp"
#include "util/clock.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <nlohmann/json.hpp>

#include <format>
#include <iomanip>
#include <iostream>
#include <set>
#include <sstream>

namespace swactor::cli {

namespace {

constexpr std::string_view certs_synopsis =
  R"(Usage: swactorctl certs [--dir DIRECTORY] [--operator NAME]...
                        [--viewer NAME]... [NODE]...

Makes NAME.pem and NAME.key for each node, operator and viewer, signed by the
directory's CA. It makes that CA first, as ca.pem and ca.key, if the directory
has none. It never overwrites a key, and only a key's owner can read it.

Example: swactorctl certs a b c --operator admin --viewer prometheus
)";

/// Certificates are backdated by this much, for machines whose clock is behind.
constexpr duration max_clock_skew = std::chrono::hours{1};

constexpr duration min_ca_lifetime = std::chrono::days{3650};

/// The subject of a certificate, and the paths of its files.
struct certificate_subject {
  std::string name;
  certificate_kind kind;
  std::filesystem::path output_directory;

  std::filesystem::path get_certificate_path() const {
    return output_directory / (name + ".pem");
  }

  std::filesystem::path get_key_path() const {
    return output_directory / (name + ".key");
  }
};

struct certs_options {
  std::string output_directory = "certs";
  std::vector<std::string> nodes;
  std::vector<std::string> operators;
  std::vector<std::string> viewers;
  std::string valid_for = "365d";
  bool is_renewal = false;

  certificate_subject get_authority() const {
    return {"ca", certificate_kind::authority, output_directory};
  }

  std::vector<certificate_subject> get_subjects() const {
    std::vector<certificate_subject> subjects;
    subjects.reserve(nodes.size() + operators.size() + viewers.size());
    for (const auto& name : nodes)
      subjects.push_back({name, certificate_kind::node, output_directory});
    for (const auto& name : operators)
      subjects.push_back({name, certificate_kind::client, output_directory});
    for (const auto& name : viewers)
      subjects.push_back({name, certificate_kind::viewer, output_directory});
    return subjects;
  }
};

/// Returns true for a dangling symbolic link too.
bool is_existing_path(const std::filesystem::path& file) {
  std::error_code ignored;
  return exists(symlink_status(file, ignored));
}

void check_names(const std::vector<certificate_subject>& subjects) {
  std::set<std::string> seen_names;
  for (const auto& subject : subjects) {
    const auto& name = subject.name;
    if (auto error = supervision::get_name_error(name); !error.empty())
      throw util::error_exception{errc::invalid_argument, error};
    if (name.size() > 64 || name.contains('/') || name.starts_with('.')
        || util::to_lower(name) == "ca")
      throw util::error_exception{
        errc::invalid_argument,
        "invalid certificate name {}: a name has at most 64 characters, no '/' "
        "and no leading '.', and is not 'ca'",
        quote(name)};
    if (!seen_names.insert(name).second)
      throw util::error_exception{errc::invalid_argument, "{} is given twice",
                                  quote(name)};
  }
}

duration parse_lifetime(const std::string& text) {
  auto lifetime = util::parse_duration(text);
  if (lifetime < std::chrono::seconds{1} || lifetime > std::chrono::days{36500})
    throw util::error_exception{
      errc::invalid_argument,
      "--valid-for must be between 1s and 36500d, got {}", quote(text)};
  return lifetime;
}

/// A forgotten `--viewer` must not turn a viewer's key into a node's.
void check_role_is_unchanged(const certificate_subject& subject) {
  using enum security::certificate_role;
  auto requested = subject.kind == certificate_kind::node     ? node
                   : subject.kind == certificate_kind::client ? cluster_operator
                                                              : viewer;
  auto current = requested;
  try {
    current =
      security::get_role(*security::x509::read_certificates(
                            "certificate", subject.get_certificate_path())
                            .front());
  } catch (const util::error_exception&) {
    // A renewal also replaces a certificate that is missing or damaged.
  }
  if (current != requested)
    throw util::error_exception{
      errc::refused,
      "{} has the role {}, not {}; renew it in that role, or remove the file "
      "to change the role",
      security::x509::format_path("certificate",
                                  subject.get_certificate_path()),
      name_of(current), name_of(requested)};
}

void check_files(const certificate_subject& subject, bool is_renewal) {
  if (is_renewal) {
    security::x509::read_key(subject.get_key_path());
    return check_role_is_unchanged(subject);
  }
  if (is_existing_path(subject.get_key_path()))
    throw util::error_exception{
      errc::refused,
      "{} exists, and is never overwritten; --renew gives it a new certificate",
      security::x509::format_path("key", subject.get_key_path())};
  if (is_existing_path(subject.get_certificate_path()))
    throw util::error_exception{
      errc::refused,
      "{} exists without its key; remove it, or choose another name",
      security::x509::format_path("certificate",
                                  subject.get_certificate_path())};
}

std::string format_expiry(const credentials& source) {
  return security::x509::to_string(
    *X509_get0_notAfter(source.certificate.get()));
}

void save_credentials(std::ostream& output, const certificate_subject& subject,
                      const credentials& issued, bool is_new_key) {
  if (is_new_key)
    save_key(issued.key, subject.get_key_path());
  save_certificate(issued.certificate, subject.get_certificate_path());
  output << (is_new_key ? "Made " : "Renewed ")
         << subject.get_certificate_path().string()
         << (is_new_key ? " and " + subject.get_key_path().string() : "")
         << ", valid until " << format_expiry(issued) << '\n';
}

credentials load_authority(std::ostream& output,
                           const certificate_subject& ca) {
  auto chain = security::x509::read_certificates("CA certificate",
                                                 ca.get_certificate_path());
  credentials authority{security::x509::read_key(ca.get_key_path()),
                        std::move(chain.front())};
  auto description =
    security::x509::format_path("CA certificate", ca.get_certificate_path());
  if (X509_check_private_key(authority.certificate.get(), authority.key.get())
      != 1)
    throw util::error_exception{
      errc::refused, "{} does not match {}", description,
      security::x509::format_path("key", ca.get_key_path())};
  if (X509_cmp_current_time(X509_get0_notAfter(authority.certificate.get()))
      <= 0)
    throw util::error_exception{
      errc::refused, "{} has expired; make a new CA in another directory",
      description};
  output << "Using " << ca.get_certificate_path().string() << ", valid until "
         << format_expiry(authority) << '\n';
  return authority;
}

credentials create_authority(std::ostream& output,
                             const certificate_subject& ca, duration lifetime) {
  namespace fs = std::filesystem;
  if (fs::create_directories(ca.output_directory))
    fs::permissions(ca.output_directory, fs::perms::owner_all);
  // The timestamp in the name distinguishes two CAs in error messages.
  auto issued = issue_certificate(
    generate_key(),
    std::format("swactor CA {}", util::get_wall_time_us() / 1000), ca.kind,
    {-max_clock_skew, std::max(lifetime, min_ca_lifetime)}, nullptr);
  save_credentials(output, ca, issued, true);
  return issued;
}

void print_usage_hints(std::ostream& output, const certs_options& settings) {
  auto ca = settings.get_authority();
  auto make_absolute = [](const std::filesystem::path& file) {
    return absolute(file).lexically_normal();
  };
  for (const auto& subject : settings.get_subjects()) {
    if (subject.kind == certificate_kind::node)
      output << "\n# For the config of node " << subject.name
             << ":\n[tls]\nca = " << make_absolute(ca.get_certificate_path())
             << "\ncertificate = "
             << make_absolute(subject.get_certificate_path())
             << "\nkey = " << make_absolute(subject.get_key_path()) << '\n';
    else if (subject.kind == certificate_kind::viewer)
      output << "\n# For the viewer " << subject.name
             << ", in a Prometheus scrape job:\nscheme: https\ntls_config:\n  "
                "server_name: swactor-node\n  ca_file: "
             << make_absolute(ca.get_certificate_path()) << "\n  cert_file: "
             << make_absolute(subject.get_certificate_path())
             << "\n  key_file: " << make_absolute(subject.get_key_path())
             << '\n';
    else
      output << "\n# For the operator " << subject.name << ":\nswactorctl --ca "
             << ca.get_certificate_path() << " --certificate "
             << subject.get_certificate_path() << " --key "
             << subject.get_key_path() << " status\n";
  }
  if (settings.get_subjects().empty())
    output << "\nName nodes and operators to make their certificates; see "
              "--help.\n";
  output << "\nKeep " << ca.get_key_path().string()
         << " off the nodes: it can issue certificates for the cluster.\n";
}

void issue_certificates(std::ostream& output, const certs_options& settings) {
  auto lifetime = parse_lifetime(settings.valid_for);
  auto subjects = settings.get_subjects();
  if (settings.output_directory.empty())
    throw util::error_exception{errc::invalid_argument,
                                "--dir cannot be empty"};
  check_names(subjects);
  for (const auto& subject : subjects)
    check_files(subject, settings.is_renewal);
  auto ca = settings.get_authority();
  auto issuer = settings.is_renewal || is_existing_path(ca.get_key_path())
                    || is_existing_path(ca.get_certificate_path())
                  ? load_authority(output, ca)
                  : create_authority(output, ca, lifetime);
  for (const auto& subject : subjects)
    save_credentials(
      output, subject,
      issue_certificate(
        settings.is_renewal ? security::x509::read_key(subject.get_key_path())
                            : generate_key(),
        subject.name, subject.kind, {-max_clock_skew, lifetime}, &issuer),
      !settings.is_renewal);
  if (!settings.is_renewal)
    print_usage_hints(output, settings);
}

void print_paths_as_json(const certs_options& settings) {
  nlohmann::ordered_json result{
    {"ca", settings.get_authority().get_certificate_path().string()},
    {"certificates", nlohmann::json::array()}};
  for (const auto& subject : settings.get_subjects())
    result["certificates"].push_back(
      {{"name", subject.name},
       {"certificate", subject.get_certificate_path().string()},
       {"key", subject.get_key_path().string()}});
  std::cout << result.dump(-1, ' ', true,
                           nlohmann::json::error_handler_t::replace)
            << '\n';
}

} // namespace

int certs_main(int argc, char** argv, bool use_json) {
  certs_options settings;
  command_line parser{.program = "swactorctl",
                      .synopsis = certs_synopsis,
                      .positional_arguments = &settings.nodes};
  auto add = parser.visible_options.add_options();
  add("dir",
      options::value(&settings.output_directory)
        ->default_value(settings.output_directory)
        ->value_name("DIRECTORY"),
      "the output directory");
  add("operator", options::value(&settings.operators)->value_name("NAME"),
      "a user of swactorctl; repeatable");
  add("viewer", options::value(&settings.viewers)->value_name("NAME"),
      "a read-only user of the HTTP pages; repeatable");
  add("valid-for",
      options::value(&settings.valid_for)
        ->default_value(settings.valid_for)
        ->value_name("DURATION"),
      "how long the certificates are valid");
  add("renew", options::bool_switch(&settings.is_renewal),
      "issue new certificates for existing keys");
  if (auto code = parser.parse(argc, argv))
    return *code;
  try {
    std::ostringstream discarded_output;
    issue_certificates(use_json ? discarded_output : std::cout, settings);
    if (use_json)
      print_paths_as_json(settings);
  } catch (const util::error_exception& error) {
    return parser.fail(error.get_error().code == errc::invalid_argument
                         ? exit_code::usage
                         : exit_code::failure,
                       error.what());
  } catch (const std::filesystem::filesystem_error& error) {
    return parser.fail(exit_code::failure,
                       std::format("cannot use {}: {}",
                                   security::x509::format_path(
                                     "directory", settings.output_directory),
                                   error.code().message()));
  }
  return exit_code::ok;
}

} // namespace swactor::cli
